"""Label files go in, and labelled photos with their stored features come out."""
