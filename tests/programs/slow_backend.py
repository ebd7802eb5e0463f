"""Web applications in which /order waits for a slow backend, in ask_warehouse.

slow_backend.py SOCKET runs it in aiohttp; `asgi` is for uvicorn and `wsgi` for gunicorn.
"""
import asyncio
import os
import socket
import sys


async def ask_warehouse():
    reader, writer = await asyncio.open_unix_connection(os.environ["WAREHOUSE"])
    await reader.readline()
    writer.close()


async def asgi(scope, _, send):
    if scope["type"] == "http":
        await ask_warehouse()
        await send({"type": "http.response.start", "status": 200})
        await send({"type": "http.response.body"})


def ask_warehouse_plainly():
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(os.environ["WAREHOUSE"])
        connection.recv(1)


def wsgi(_, start_response):
    ask_warehouse_plainly()
    start_response("200 OK", [])
    return []


if __name__ == "__main__":
    from aiohttp import web

    async def order(_):
        await ask_warehouse()
        return web.Response()

    app = web.Application()
    app.add_routes([web.get("/order", order)])
    web.run_app(app, path=sys.argv[1], print=None)
