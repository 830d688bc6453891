"""How the bundled model and the model card's figures are made."""
