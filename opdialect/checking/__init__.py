"""Finding the faults of operators from their definitions, and the breaks between two versions."""
