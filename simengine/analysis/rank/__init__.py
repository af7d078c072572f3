from simengine.analysis.rank.verb import rank

__all__ = ["rank"]
