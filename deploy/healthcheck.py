"""Exits with status 0 while the service on this machine is well: python healthcheck.py [PORT]"""

import os
import sys
from http.client import HTTPConnection

connection = HTTPConnection("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 8000, timeout=20)
token = os.environ.get("PARKSIGHT_TOKEN", "")
connection.request("GET", "/healthz", headers={"Authorization": f"Bearer {token}"})
answer = connection.getresponse()
print(answer.read().decode())
sys.exit(answer.status != 200)
