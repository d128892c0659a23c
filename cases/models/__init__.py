from cases.models.cases import Case, CaseRun, CaseTerm

__all__ = ["Case", "CaseRun", "CaseTerm"]
