"""The Model Context Protocol over HTTP. The official SDK is not used, since it may repeat a call by itself."""
