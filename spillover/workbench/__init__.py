"""The web application that `spillover ui` serves. Its screens call what the commands call."""
