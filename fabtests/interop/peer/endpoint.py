# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Joins the layers into the reference's one endpoint."""

from .initiator import Initiator
from .link import Link
from .pdc import Pdc
from .pds import Pds
from .target import Receive, Target, accepted
from .wire import JOB_ID, Address, Next, Op, Request, Response, require


class Endpoint:
    def __init__(self, link: Link, own: Address, far: Address, ordered: bool, memory_size: int, seed: int) -> None:
        self.link = link
        self.target = Target(own, far, ordered, memory_size)
        self.pds = Pds(link, seed, self._deliver, self.target.take_datagram)
        self.initiator = Initiator(self.pds, own, far, ordered)

    def _deliver(self, pdc: Pdc, next_header: int, body: bytes) -> Response:
        if next_header == Next.DATA:
            return self.initiator.take_read_data(Response.parse(next_header, body))
        request = Request.parse(body)
        if request.opcode != Op.READY_TO_RESTART:
            return self.target.take(pdc, request)
        require(request.job_id == JOB_ID, "a ready-to-restart has the wrong JobID")
        self.initiator.take_invitation(request)
        return accepted(request)

    def receive(self, room: int, tag: int | None = None) -> Receive:
        receive = Receive(room, tag)
        if (token := self.target.post(receive)) is not None:
            self.initiator.invite(token)
        return receive

    def progress(self) -> None:
        self.pds.progress()
        self.target.progress()
        self.initiator.progress()

    def idle(self) -> bool:
        return self.pds.idle() and not self.initiator.operations and not self.target.read_data
