"""The notebooks' computed sentences, one module for each question. Each says what cannot be known, too."""
