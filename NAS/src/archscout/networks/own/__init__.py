"""Networks of any Keras layers, as a user's own function makes them."""
