from widebench.data.checks.actions import quick_findings

__all__ = ["quick_findings"]
