"""Is each space empty or occupied? After "Evaluation of Different Annotation
Strategies for Deployment of Parking Spaces Classification Systems"."""

TASK = "occupancy"
ANNOTATIONS = ("polygon", "box", "square")
STATES = ("empty", "occupied")
MAX_EPOCHS = 30
FINE_TUNING_EPOCHS = 5
