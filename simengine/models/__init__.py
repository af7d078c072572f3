"""From a turn to a reply: log lookup, validation and repair, retries, the gate, the transport."""
