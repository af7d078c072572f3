"""Group gaps in centrality and in link prediction, for real and simulated networks."""

from simengine.analysis.audit.result import Audit
from simengine.analysis.audit.verb import audit

__all__ = ["Audit", "audit"]
