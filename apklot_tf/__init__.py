"""Where are the parking blocks? After Hurst-Tarrab et al., Applied Sciences 10(15), 2020."""

TASK = "blocks"
APKLOT_METRES_PER_PIXEL = 0.1407
