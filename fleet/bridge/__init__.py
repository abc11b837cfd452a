"""Remote control: HTTP, WebSocket and the web page."""
