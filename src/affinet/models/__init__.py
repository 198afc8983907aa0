"""The models, behind one protocol, and the parts that they share."""
