"""`lite`: where an attentive driver would look."""
