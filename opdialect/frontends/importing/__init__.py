"""What the importers of models share."""
