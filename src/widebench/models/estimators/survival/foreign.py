from widebench.models.user.survival import WithCurves

__all__ = ["WithCurves"]
