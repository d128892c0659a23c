"""After a restore from backup."""
