"""An aiohttp application on a Unix socket, in which /report blocks the loop. Usage: web_app.py SOCKET"""
import json
import sys
import time

from aiohttp import web


def render_report():
    time.sleep(0.4)
    return "report"


async def report(_):
    return web.Response(text=render_report())


async def index(_):
    return web.Response(text=json.dumps({str(number): number for number in range(200)}))


app = web.Application()
app.add_routes([web.get("/", index), web.get("/report", report)])
web.run_app(app, path=sys.argv[1], print=lambda _: print("ready", flush=True))
