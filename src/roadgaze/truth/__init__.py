"""From an eye tracker's samples to fixations on the scene, and from fixations to maps."""
