"""Orders with lines and tenders: reading them, pricing what goes back, and the tools that give it."""
