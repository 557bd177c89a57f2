"""Road users in the scene: detection, tracking, merging and gaze targets."""
