"""From theta to emotion: ratings, encoders and models."""
