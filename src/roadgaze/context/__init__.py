"""What the vehicle is doing and what lies ahead: motion, actions, junctions and route."""
