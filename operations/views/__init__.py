"""The dashboard's frame, the activity pages and the admins' pages."""
