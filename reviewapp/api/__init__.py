"""REST, under /api/v1. A view reads its body, makes one call into the domain, and shapes the answer."""
