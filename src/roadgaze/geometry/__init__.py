"""Image motion, the road centre, and pixels as angles and areas."""
