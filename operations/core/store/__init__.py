"""The hand-written SQL that every operation passes through. It holds no business rule."""
