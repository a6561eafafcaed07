"""What happened, who did it and when, in a form that shows tampering."""
