"""IRDL with upstream's meaning: its constraints, and definitions read from it and written as it."""
