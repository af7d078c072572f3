"""From a log's outcomes to scores, comparisons and findings."""
