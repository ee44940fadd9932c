"""From predictions to arms."""
