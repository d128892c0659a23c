from reviewapp.models.requests import KeyedRequest

__all__ = ["KeyedRequest"]
