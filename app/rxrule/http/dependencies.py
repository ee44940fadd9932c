"""How a route gets the service."""

from typing import Annotated

from fastapi import Depends, Request

from rxrule.service.state import Service


async def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


TheService = Annotated[Service, Depends(service_of)]
