"""What the occupancy and parking-block sides share."""
