"""What the stored databases of earlier releases share with the script that makes them."""

from pathlib import Path

FIXTURES = Path(__file__).parents[1] / "fixtures"
SECRET_KEY = "the public key of the stored test databases"
