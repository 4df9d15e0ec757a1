"""The networks of PIRC Net. A phrase and a photo's regions go in, and scored boxes come out."""
