from widebench.models.blend import BLEND

__all__ = ["BLEND"]
