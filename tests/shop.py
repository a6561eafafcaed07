"""A shop that really changes its orders: a source of live records and a destination in one."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

STATUS_AFTER = {"cancel_pending_order": "cancelled", "modify_pending_order_items": "pending (items modified)"}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        shop = self.server
        _, table, key = map(unquote, self.path.split("/"))
        shop.log.append(f"GET {table}")
        record = shop.tables[table].get(key)
        self.answer(*(shop.trouble or (200 if record else 404, record)))

    def do_POST(self):
        shop, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        shop.log.append(body["action"])
        if status := STATUS_AFTER.get(body["action"]):
            shop.tables["orders"][body["arguments"]["order_id"]]["status"] = status
        self.answer(200, {"id": f"CHG-{len(shop.log)}"})

    def answer(self, status, body):
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


@contextmanager
def trading(tables):
    """Set `.trouble` to a status and a body, to have every read answered so."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as shop:
        shop.tables, shop.log, shop.trouble, shop.url = tables, [], None, f"http://127.0.0.1:{shop.server_port}"
        threading.Thread(target=shop.serve_forever, args=[0.01], daemon=True).start()
        yield shop
        shop.shutdown()
