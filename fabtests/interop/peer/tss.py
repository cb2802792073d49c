# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""TSS as the reference provisions it: one fixed key, SDI 1, epoch 0, and no rotation."""

import struct
from dataclasses import dataclass
from functools import lru_cache

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.ciphers.algorithms import AES
from cryptography.hazmat.primitives.cmac import CMAC

from .wire import Refusal, Type, require, unpack

KEY = bytes(range(32))
SDI = 1
REKEY_MASK, REKEY_SHIFT = 0xFF00, 8
ICV_SIZE = 16


@lru_cache(maxsize=16)
def derive(context: bytes) -> tuple[AESGCM, int]:
    """Returns the cipher and the IV mask of a sender in cluster mode."""
    output = b""
    for block in (1, 2, 3):
        cmac = CMAC(AES(KEY))
        cmac.update(bytes([block]) + b"U1\0" + context + struct.pack("!H", 352))
        output += cmac.finalize()
    return AESGCM(output[:32]), int.from_bytes(output[32:44], "big")


@dataclass(frozen=True)
class Domain:
    mode: str = "cluster"  # or "direct"
    with_ssi: bool = False

    def key_file(self, ssi: int) -> str:
        """What the provider needs in order to be a member."""
        lines = ["format = 1", f"sdi = {SDI}", "epoch = 0", f"mode = {self.mode}"]
        lines.append(f"ssi = {ssi if self.with_ssi else 'none'}")
        if self.mode == "direct":
            lines.append(f"key0 = {(KEY + bytes(12)).hex()}")
        else:
            lines += [f"key0 = {KEY.hex()}", f"rekey_mask = {REKEY_MASK:#x}"]
        return "\n".join(lines) + "\n"


class Member:
    """`outer` is what precedes the TSS header: both addresses, then the UDP or entropy header."""

    def __init__(self, domain: Domain, ssi: int) -> None:
        self.domain = domain
        self.ssi = struct.pack("!I", ssi) if domain.with_ssi else b""
        self.first_word = struct.pack("!I", Type.TSS << 27 | domain.with_ssi << 26 | SDI)
        self.overhead = 12 + len(self.ssi) + ICV_SIZE
        self.counter = 0

    def _cipher(self, sender: bytes, ssi: bytes, counter: int) -> tuple[AESGCM, bytes]:
        ipv6 = len(sender) == 16
        source = ssi or (struct.pack("!I", SDI) if ipv6 else sender)
        if self.domain.mode == "direct":
            cipher, mask = AESGCM(KEY), 0
        else:
            generation = struct.pack("!HI", 0, (counter & REKEY_MASK) >> REKEY_SHIFT)
            cipher, mask = derive(bytes(4) + generation + sender if ipv6 else generation + source)
        return cipher, ((int.from_bytes(source, "big") << 64 | counter) ^ mask).to_bytes(12, "big")

    def seal(self, sender: bytes, outer: bytes, packet: bytes) -> bytes:
        header = self.first_word + self.ssi + struct.pack("!Q", self.counter)
        cipher, iv = self._cipher(sender, self.ssi, self.counter)
        self.counter += 1
        return header + cipher.encrypt(iv, packet, outer + header)

    def open(self, sender: bytes, outer: bytes, packet: bytes) -> bytes:
        first_word, ssi, counter, sealed = unpack(f"!4s{len(self.ssi)}sQ", packet)
        require(first_word == self.first_word, f"a packet begins with {first_word.hex()}, not with our TSS header")
        require(counter >> 48 == 0, "the epoch is not 0")
        cipher, iv = self._cipher(sender, ssi, counter)
        try:
            return cipher.decrypt(iv, sealed, outer + packet[: -len(sealed)])
        except InvalidTag:
            raise Refusal("a packet fails authentication") from None
