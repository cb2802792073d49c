-- SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
-- Wireshark dissector for Ultra Ethernet Transport on UDP ports 4793-5304, for
-- what a service sends to any port, and directly in IP as protocol 253. Use
-- "Decode As" for other ports and protocol numbers.
--
--   tshark -X lua_script:uet.lua -r job.pcap -Y 'fi_uet.pds.retx == 1'
--
-- Wireshark releases with a UET dissector of their own hold the name "uet".

local uet = Proto("fi_uet", "Ultra Ethernet Transport (libfabric provider)")
uet.prefs.crc = Pref.bool("Packets end in a CRC", true,
	"No header says so: it is a setting of the whole fabric.")

local FIRST_PORT, LAST_PORT = 4793, 5304
local IP_PROTOCOL, ENTROPY_HDR_LEN = 253, 4
local CRC_LEN = 4
-- A service puts this marker and its port ahead of each packet.
local PORT_MARKER, PORT_HDR_LEN = 0xf800, 4

local function names(first, list, into)
	local result = into or {}
	for name in list:gmatch("%S+") do
		result[first] = name
		first = first + 1
	end
	return result
end

local PDS_TYPES = names(1, [[TSS RUD_REQ ROD_REQ RUDI_REQ RUDI_RESP UUD_REQ
	ACK ACK_CC ACK_CCX NACK CONTROL NACK_CCX RUD_CC_REQ ROD_CC_REQ]])
-- The provider's own packets for managing paths have a type that UET reserves.
local PATH_TYPE, CHALLENGE, PIECE = 0x1e, 0, 2
local PATH_KINDS = names(0, "CHALLENGE RESPONSE PIECE")
local PROBE_LEN, RAIL_LEN, MAX_RAILS = 68, 28, 8
local PIECE_LEN, MAX_PIECES = 16, 32
local NEXT_HDRS = names(0, [[NONE REQUEST_SMALL REQUEST_MEDIUM REQUEST_STD
	RESPONSE RESPONSE_DATA RESPONSE_DATA_SMALL]])
local CTL_TYPES = names(0, [[NOOP ACK_REQ CLEAR_CMD CLEAR_REQ CLOSE_CMD
	CLOSE_REQ PROBE CREDIT CREDIT_REQ NEGOTIATION]])
local NACK_CODES = names(1, [[TRIMMED TRIMMED_LASTHOP TRIMMED_ACK NO_PDC_AVAIL
	NO_CCC_AVAIL NO_BITMAP NO_PKT_BUFFER NO_GTD_DEL_AVAIL NO_SES_MSG_AVAIL
	NO_RESOURCE PSN_OOR_WINDOW RESERVED ROD_OOO INV_DPDCID PDC_HDR_MISMATCH
	CLOSING CLOSING_IN_ERR PKT_NOT_RCVD GTD_RESP_UNAVAIL ACK_WITH_DATA
	INVALID_SYN PDC_MODE_MISMATCH NEW_START_PSN RCVD_SES_PROCG UNEXP_EVENT
	RCVR_INFER_LOSS]],
	names(0xfd, "EXP_NACK_NORMAL EXP_NACK_ERR EXP_NACK_FATAL"))
local REQ_OPCODES = names(0, [[NO_OP WRITE READ ATOMIC FETCHING_ATOMIC SEND
	RENDEZVOUS_SEND DATAGRAM_SEND DEFERRABLE_SEND TAGGED_SEND
	RENDEZVOUS_TSEND DEFERRABLE_TSEND DEFERRABLE_RTR TSEND_ATOMIC
	TSEND_FETCH_ATOMIC MSG_ERROR]])
local RSP_OPCODES = names(0,
	"DEFAULT_RESPONSE RESPONSE RESPONSE_W_DATA NO_RESPONSE")
local RETURN_CODES = names(0, [[NULL OK BAD_GENERATION DISABLED DISABLED_GEN
	NO_MATCH UNSUPPORTED_OP UNSUPPORTED_SIZE AT_INVALID AT_PERM AT_ATS_ERROR
	AT_NO_TRANS AT_OUT_OF_RANGE HOST_POISONED HOST_UNSUCCESS_CMPL
	AMO_UNSUPPORTED_OP AMO_UNSUPPORTED_DT AMO_UNSUPPORTED_SIZE AMO_UNALIGNED
	AMO_FP_NAN AMO_FP_UNDERFLOW AMO_FP_OVERFLOW AMO_FP_INEXACT
	PERM_VIOLATION OP_VIOLATION BAD_INDEX BAD_PID BAD_JOB_ID BAD_MKEY
	BAD_ADDR CANCELLED UNDELIVERABLE UNCOR UNCOR_TRNSNT TOO_LONG
	INITIATOR_ERROR DROPPED]])
local AMO_OPCODES = names(0, [[MIN MAX SUM DIFF PROD LOR LAND BOR BAND LXOR
	BXOR READ WRITE CSWAP CSWAP_NE CSWAP_LE CSWAP_LT CSWAP_GE CSWAP_GT MSWAP
	INVAL]])
local AMO_DATATYPES = names(0, [[INT8 UINT8 INT16 UINT16 INT32 UINT32 INT64
	UINT64 INT128 UINT128 FLOAT DOUBLE FLOAT_COMPLEX DOUBLE_COMPLEX
	LONG_DOUBLE LONG_DOUBLE_COMPLEX BF16 FP16]])

-- Header lengths by pds.type and by pds.next_hdr.
local PDS_LENS = {[2] = 12, [3] = 12, [4] = 8, [5] = 8, [6] = 4, [7] = 12,
	[8] = 32, [9] = 40, [10] = 16, [11] = 16, [12] = 32, [13] = 16, [14] = 16}
local SES_LENS = {20, 32, 44, 12, 20, 12}

-- A header is a list of rows {bit, width, name, when, names}: `bit` counts from
-- the most significant bit of its first byte, and `when` is given the values
-- of the rows before.

local function is(name, ...)
	local wanted = {}
	for _, value in ipairs({...}) do
		wanted[value] = true
	end
	return function(v) return wanted[v[name]] end
end

local function no(test)
	return function(v) return not test(v) end
end

local function both(a, b)
	return function(v) return a(v) and b(v) end
end

local function pds(...) return is("pds.type", ...) end
local function hdr(...) return is("pds.next_hdr", ...) end

local request, control, sequenced = pds(2, 3, 13, 14), pds(11), pds(2, 3, 11, 13, 14)
local ack, ack_cc, nack = pds(7, 8, 9), pds(8, 9), pds(10, 12)
local nscc, syn = is("pds.cc_type", 0), is("pds.syn", 1)
local std, som = hdr(3), is("ses.som", 1)
local deferrable = both(std, is("ses.opcode", 8, 11))
local restart = both(std, is("ses.opcode", 12))
local medium_hd = both(hdr(2), is("ses.hd", 1))
local has_rndv = both(std, is("ses.opcode", 6, 10))
local has_amo = both(hdr(1, 2, 3), is("ses.opcode", 3, 4, 13, 14))
local two_operands = is("amo.opcode", 13, 14, 15, 16, 17, 18, 19)

local TSS = {
	{0, 5, "tss.type"},
	{5, 1, "tss.sp"},
	{7, 1, "tss.an"},
	{8, 24, "tss.sdi"},
	{32, 32, "tss.ssi", is("tss.sp", 1)},
	{32, 16, "tss.epoch", is("tss.sp", 0)},
	{48, 48, "tss.counter", is("tss.sp", 0)},
	{64, 16, "tss.epoch", is("tss.sp", 1)},
	{80, 48, "tss.counter", is("tss.sp", 1)},
}

local PROBE = {
	{0, 5, "path.type"},
	{8, 8, "path.kind", nil, PATH_KINDS},
	{22, 1, "path.mirrored"},
	{23, 1, "path.from_alias"},
	{24, 8, "path.rail_count"},
	{32, 16, "path.tested_len"},
	{64, 64, "path.nonce"},
	{128, 64, "path.stamp"},
	{192, 64, "path.proof"},
	{256, 64, "path.token"},
	{320, 64, "path.cookie"},
	{384, 128, "path.ip", address = true},
	{512, 32, "path.slot"},
}

local RAIL = {
	{0, 128, "rail.ip", address = true},
	{128, 32, "rail.slot"},
	{160, 32, "rail.mbits_per_s"},
	{192, 16, "rail.max_packet_len"},
	{215, 1, "rail.listed"},
}

local PIECE_HEADER = {
	{0, 5, "path.type"},
	{8, 8, "path.kind", nil, PATH_KINDS},
	{16, 16, "piece.whole_len"},
	{32, 8, "piece.index"},
	{40, 8, "piece.count"},
	{64, 64, "piece.id"},
}

local PDS = {
	{0, 5, "pds.type", nil, PDS_TYPES},
	{5, 4, "pds.next_hdr", no(control), NEXT_HDRS},
	{5, 4, "pds.ctl_type", control, CTL_TYPES},
	{10, 1, "pds.m", pds(4, 5, 7, 8, 9, 10, 12)},
	{10, 1, "pds.isrod", control},
	{11, 1, "pds.retx", no(pds(6))},
	{12, 1, "pds.ar", sequenced},
	{12, 1, "pds.p", ack},
	{12, 1, "pds.nt", nack},
	{13, 1, "pds.syn", sequenced},
	{13, 2, "pds.req", ack, names(0, "NONE CLEAR CLOSE")},
	{16, 16, "pds.clear_psn_offset", request, signed = true},
	{16, 16, "pds.ack_psn_offset", is("pds.p", 0), signed = true},
	{16, 16, "pds.probe_opaque", is("pds.p", 1)},
	{16, 16, "pds.probe_opaque", control},
	{16, 8, "pds.nack_code", nack, NACK_CODES},
	{24, 8, "pds.vendor_code", nack},
	{32, 32, "pds.psn", sequenced},
	{32, 32, "pds.cack_psn", ack},
	{32, 32, "pds.nack_psn", nack},
	{32, 32, "pds.pkt_id", pds(4, 5)},
	{64, 16, "pds.spdcid", no(pds(4, 5, 6))},
	{80, 16, "pds.dpdcid", both(no(pds(4, 5, 6)), no(syn))},
	{80, 4, "pds.pdc_info", syn},
	{84, 12, "pds.psn_offset", syn},
	{96, 8, "pds.ccc_id", pds(13, 14)},
	{104, 24, "pds.credit_target", pds(13, 14)},
	{96, 32, "pds.payload", pds(10, 11, 12)},
	{96, 4, "pds.cc_type", pds(8), names(0, "NSCC CREDIT")},
	{96, 4, "pds.ccx_type", pds(9)},
	{100, 4, "pds.cc_flags", ack_cc},
	{104, 8, "pds.mpr", ack_cc},
	{112, 16, "pds.sack_psn_offset", ack_cc, signed = true},
	{128, 64, "pds.sack_bitmap", ack_cc},
	{192, 16, "pds.service_time", nscc},
	{208, 1, "pds.restore_cwnd", nscc},
	{209, 7, "pds.rcv_cwnd_pend", nscc},
	{216, 24, "pds.rcvd_bytes", nscc},
	{192, 24, "pds.credit", is("pds.cc_type", 1)},
	{240, 16, "pds.ooo_count", is("pds.cc_type", 0, 1)},
	{192, 128, "pds.ack_ccx_state", pds(9)},
	{128, 4, "pds.nccx_type", pds(12)},
	{132, 124, "pds.nack_ccx_state", pds(12)},
}

local REQUEST = {
	{2, 6, "ses.opcode", describe = REQ_OPCODES},
	{8, 2, "ses.ver"},
	{10, 1, "ses.dc"},
	{11, 1, "ses.ie"},
	{12, 1, "ses.rel"},
	{13, 1, "ses.hd", hdr(2, 3)},
	{14, 1, "ses.eom"},
	{15, 1, "ses.som"},
	{16, 16, "ses.message_id", std},
	{18, 14, "ses.request_length", no(std)},
	{32, 8, "ses.ri_generation"},
	{40, 24, "ses.job_id"},
	{68, 12, "ses.pid_on_fep"},
	{84, 12, "ses.resource_index"},
	{96, 64, "ses.buffer_offset", both(no(deferrable), no(medium_hd))},
	{96, 64, "ses.header_data", medium_hd},
	{96, 32, "ses.initiator_restart_token", deferrable},
	{128, 32, "ses.target_restart_token", deferrable},
	{160, 32, "ses.initiator", hdr(2, 3)},
	{192, 64, "ses.match_bits", both(hdr(2, 3), no(restart))},
	{192, 32, "ses.initiator_restart_token", restart},
	{224, 32, "ses.target_restart_token", restart},
	{256, 64, "ses.header_data", both(std, som)},
	{274, 14, "ses.payload_length", both(std, no(som))},
	{288, 32, "ses.message_offset", both(std, no(som))},
	{320, 32, "ses.request_length", std},
}

local RENDEZVOUS = {
	{0, 32, "rndv.eager_length"},
	{32, 8, "rndv.read_ri_generation"},
	{40, 12, "rndv.read_pid_on_fep"},
	{52, 12, "rndv.read_resource_index"},
	{64, 64, "rndv.read_offset"},
	{128, 64, "rndv.read_memory_key"},
}

local ATOMIC = {
	{0, 8, "amo.opcode", nil, AMO_OPCODES},
	{8, 8, "amo.datatype", nil, AMO_DATATYPES},
	{16, 8, "amo.semantic_control"},
	{32, 128, "amo.compare_value", two_operands},
	{160, 128, "amo.swap_value", two_operands},
}

local RESPONSE = {
	{0, 2, "ses.list", nil, names(0, "EXPECTED OVERFLOW")},
	{2, 6, "ses.opcode", describe = RSP_OPCODES},
	{8, 2, "ses.ver"},
	{10, 6, "ses.return_code", nil, RETURN_CODES},
	{16, 16, "ses.message_id", hdr(4)},
	{16, 16, "ses.response_message_id", hdr(5)},
	{18, 14, "ses.payload_length", hdr(6)},
	{32, 8, "ses.ri_generation", hdr(4)},
	{40, 24, "ses.job_id"},
	{64, 32, "ses.modified_length", hdr(4)},
	{64, 16, "ses.read_request_message_id", hdr(5)},
	{82, 14, "ses.payload_length", hdr(5)},
	{96, 32, "ses.modified_length", hdr(5)},
	{128, 32, "ses.message_offset", hdr(5)},
	{64, 32, "ses.original_request_psn", hdr(6)},
}

local fields = {
	data = ProtoField.bytes("fi_uet.data", "data"),
	crc = ProtoField.uint32("fi_uet.crc", "crc", base.HEX),
	crc_ok = ProtoField.bool("fi_uet.crc_ok", "CRC is right"),
}

for _, rows in ipairs({TSS, PROBE, RAIL, PIECE_HEADER, PDS, REQUEST, RENDEZVOUS, ATOMIC, RESPONSE}) do
	for _, row in ipairs(rows) do
		local width, name = row[2], row[3]
		local filter, label = "fi_uet." .. name, name:sub(name:find("%.") + 1)

		fields[name] = fields[name]
			or row.address and ProtoField.ipv6(filter, label)
			or width > 64 and ProtoField.bytes(filter, label)
			or width > 32 and ProtoField.uint64(filter, label, base.HEX)
			or row.signed and ProtoField.int16(filter, label)
			or ProtoField.uint32(filter, label, base.DEC, row[5])
	end
end
uet.fields = fields

local malformed = ProtoExpert.new("fi_uet.malformed", "Malformed packet",
	expert.group.MALFORMED, expert.severity.ERROR)
local bad_crc = ProtoExpert.new("fi_uet.bad_crc", "Bad CRC",
	expert.group.CHECKSUM, expert.severity.ERROR)
uet.experts = {malformed, bad_crc}

local function read_row(header, row)
	local first, width = row[1], row[2]
	local skip = first % 8
	local range = header:range(math.floor(first / 8), math.ceil((skip + width) / 8))

	if row.address then
		return range, range:ipv6()
	elseif width > 64 then
		local bytes = range:bytes()
		bytes:set_index(0, bit.band(bytes:get_index(0), bit.rshift(0xff, skip)))
		return range, bytes:raw()
	elseif width > 32 then
		return range, range:uint64()
	end
	return range, row.signed and range:int() or range:bitfield(skip, width)
end

-- Walks the headers of one packet. `values` gains each field; `tree` may be nil.
local Walk = {}
Walk.__index = Walk

function Walk.new(packet, tree)
	return setmetatable({packet = packet, tree = tree, at = 0, values = {}}, Walk)
end

function Walk:left()
	return self.packet:len() - self.at
end

function Walk:header(title, rows, len)
	if self:left() < len then
		self.fault = title .. " cut short"
		return false
	end

	local header = self.packet:range(self.at, len)
	local tree = self.tree and self.tree:add(header, title)
	for _, row in ipairs(rows) do
		if not row[4] or row[4](self.values) then
			local range, value = read_row(header, row)
			local item = tree and tree:add(fields[row[3]], range, value)

			self.values[row[3]] = value
			if row.describe then
				self.opcode = row.describe[value] or ("opcode " .. value)
			end
			if item and row.describe then
				item:append_text(" (" .. self.opcode .. ")")
			end
		end
	end
	self.at = self.at + len
	return true
end

function Walk:byte(offset)
	return self:left() > offset and self.packet:range(self.at + offset, 1):uint() or 0
end

function Walk:ses(next_hdr)
	if not SES_LENS[next_hdr] then
		self.fault = "unknown next header"
	elseif next_hdr > 3 then
		self:header("SES response", RESPONSE, SES_LENS[next_hdr])
	elseif not self:header("SES request", REQUEST, SES_LENS[next_hdr]) then
		return
	elseif has_rndv(self.values) then
		self:header("Rendezvous extension", RENDEZVOUS, 24)
	elseif has_amo(self.values) then
		local two = two_operands({["amo.opcode"] = self:byte(0)})
		self:header("Atomic extension", ATOMIC, two and 36 or 4)
	end
end

function Walk:pds()
	local kind, flags, v = bit.rshift(self:byte(0), 3), self:byte(1), self.values

	if not PDS_LENS[kind] then
		self.fault = "unknown PDS type"
	elseif not self:header("PDS header", PDS, PDS_LENS[kind]) then
		return self
	elseif control(v) then
		self.fault = not CTL_TYPES[v["pds.ctl_type"]] and "unknown control type" or nil
	elseif ack(v) and v["pds.next_hdr"] == 9 then
		self:header("Expected PSN", {}, 8)
	elseif ack(v) and bit.band(flags, 0x40) ~= 0 and not self:header("Expected PSN", {}, 4) then
		return self
	elseif not nack(v) and v["pds.next_hdr"] ~= 0 then
		self:ses(v["pds.next_hdr"])
	end
	return self
end

function Walk:probe()
	local v = self.values

	if not self:header("Path header", PROBE, PROBE_LEN) then
		return
	elseif v["path.rail_count"] > MAX_RAILS then
		self.fault = "too many rails"
		return
	end
	for _ = 1, v["path.rail_count"] do
		self:header("Rail", RAIL, RAIL_LEN)
	end
	if v["path.kind"] == CHALLENGE and self.packet:len() < PROBE_LEN + MAX_RAILS * RAIL_LEN then
		self.fault = self.fault or "challenge lacks its padding"
	end
end

-- How many of its packet's bytes a piece must hold; nil if it is impossible.
local function piece_bytes(v)
	local whole, index, count = v["piece.whole_len"], v["piece.index"], v["piece.count"]
	if index >= count or count > MAX_PIECES then
		return nil
	end

	local stride = math.ceil(whole / count)
	local finish = index + 1 == count and whole or (index + 1) * stride
	return finish <= whole and finish > index * stride and finish - index * stride or nil
end

function Walk:piece()
	if not self:header("Piece header", PIECE_HEADER, PIECE_LEN) then
		return
	end

	local fits = piece_bytes(self.values) == self:left()
	-- The first piece shows its packet's headers, if it holds them all.
	if self.values["piece.index"] == 0 and self:left() > 0
		and not Walk.new(self.packet:range(self.at, self:left())):pds().fault then
		self:pds()
	end
	self.fault = not fits and "piece does not fit its packet" or nil
end

function Walk:run()
	local first, second = self:byte(0), self:byte(1)
	local kind = bit.rshift(first, 3)

	if kind == 1 then
		self:header("TSS header", TSS, bit.band(first, 4) ~= 0 and 16 or 12)
	elseif kind ~= PATH_TYPE then
		self:pds()
	elseif not PATH_KINDS[second] then
		self.fault = "unknown kind of path packet"
	elseif second == PIECE then
		self:piece()
	else
		self:probe()
	end
	return self
end

function Walk:summary()
	local v = self.values
	local psn = v["pds.psn"] or v["pds.cack_psn"] or v["pds.nack_psn"]
	local words = {PATH_KINDS[v["path.kind"]]}

	words[#words + 1] = v["piece.index"] and
		string.format("%d/%d", v["piece.index"] + 1, v["piece.count"])
	words[#words + 1] = v["path.mirrored"] == 1 and "mirrored" or nil
	words[#words + 1] = PDS_TYPES[v["pds.type"] or v["tss.type"]]
	words[1] = words[1] or "?"
	words[#words + 1] = CTL_TYPES[v["pds.ctl_type"]] or NACK_CODES[v["pds.nack_code"]]
	words[#words + 1] = v["pds.spdcid"] and
		("pdc=" .. v["pds.spdcid"] .. ">" .. (v["pds.dpdcid"] or "syn"))
	words[#words + 1] = psn and string.format("%s=%.0f", ack(v) and "cack" or "psn", psn)
	words[#words + 1] = v["pds.retx"] == 1 and "retx" or nil
	words[#words + 1] = self.opcode
	words[#words + 1] = RETURN_CODES[v["ses.return_code"]]
	return table.concat(words, " ")
end

local crc_table = {}
for value = 0, 255 do
	local crc = value
	for _ = 1, 8 do
		crc = bit.bxor(bit.rshift(crc, 1), bit.band(crc, 1) * 0x82f63b78)
	end
	crc_table[value] = crc
end

local function be16(value)
	return string.char(math.floor(value / 256), value % 256)
end

local ip_fields = {Field.new("ip.src"), Field.new("ip.dst")}
local ipv6_fields = {Field.new("ipv6.src"), Field.new("ipv6.dst")}

-- Both addresses of the innermost IP header, as bytes.
local function addresses(pinfo)
	local result = ""
	for _, field in ipairs(tostring(pinfo.net_src):find(":") and ipv6_fields or ip_fields) do
		local found = {field()}
		result = result .. (#found > 0 and found[#found].range:raw() or "")
	end
	return result
end

-- The port in the port header of the datagram in hand, or 0.
local named_port = 0
-- The bytes of its entropy header, if it came without UDP.
local entropy_header

local function read_port_header(tvb)
	local present = tvb:len() > PORT_HDR_LEN and tvb:range(0, 2):uint() == PORT_MARKER
	return present and tvb:range(2, 2):uint() or 0
end

-- The CRC also covers both addresses, and the entropy header or the UDP header
-- with the named port as its checksum.
local function crc_ok(packet, pinfo)
	local len = packet:len() - CRC_LEN
	local outer = entropy_header or be16(pinfo.src_port) .. be16(pinfo.dst_port)
		.. be16(packet:len() + 8) .. be16(named_port)
	local text = addresses(pinfo) .. outer .. packet:range(0, len):raw()
	local band, bxor, rshift = bit.band, bit.bxor, bit.rshift
	local crc = 0xffffffff

	for i = 1, #text do
		crc = bxor(rshift(crc, 8), crc_table[band(bxor(crc, text:byte(i)), 0xff)])
	end
	return bxor(bit.bnot(crc), packet:range(len, CRC_LEN):uint()) == 0
end

-- A capture on the sending or receiving host may show a burst (packets of one
-- length, then perhaps a shorter one) as one datagram. Returns that length.
-- The headers suggest it, and the CRC confirms it.
local function burst_stride(tvb, pinfo)
	local walk = Walk.new(tvb:range()):run()
	local v, total = walk.values, tvb:len()

	if v["piece.index"] then
		local len = PIECE_LEN + (piece_bytes(v) or total) + CRC_LEN
		return len < total and crc_ok(tvb:range(0, len), pinfo) and len or total
	elseif walk.fault then
		return total
	elseif v["tss.type"] then
		local again = tvb:raw():find(tvb:raw(0, walk.at - 4), walk.at + 1, true)
		return again and again - 1 or total
	end

	local guesses = {0, v["rndv.eager_length"] or 0, v["ses.payload_length"] or v["ses.request_length"]}
	if request(v) then
		-- The next packet of this PDC has the same two ids at byte 8.
		local again = tvb:raw():find(tvb:raw(8, syn(v) and 2 or 4), walk.at + 9, true)
		guesses[#guesses + 1] = again and again - 9 - walk.at - CRC_LEN
	end
	for _, size in ipairs({1024, 2048, 4096, 8192}) do
		guesses[#guesses + 1] = size
	end
	for _, data_len in ipairs(guesses) do
		local len = walk.at + data_len + CRC_LEN
		if len == total or len < total and crc_ok(tvb:range(0, len), pinfo) then
			return len
		end
	end
	return total
end

-- The same behind port headers, which come round again.
local function headed_stride(tvb, pinfo)
	local bytes, header = tvb:raw(), tvb:raw(0, PORT_HDR_LEN)
	local secure = tvb:range(PORT_HDR_LEN, 1):bitfield(0, 5) == 1
	local again = bytes:find(header, PORT_HDR_LEN + CRC_LEN + 2, true)

	while again and not secure and not crc_ok(tvb:range(PORT_HDR_LEN, again - 1 - PORT_HDR_LEN), pinfo) do
		again = bytes:find(header, again + 1, true)
	end
	return again and again - 1 or tvb:len()
end

local function dissect_packet(packet, whole, pinfo, root)
	local tree = root:add(uet, packet)
	local secure = packet:bitfield(0, 5) == 1
	local has_crc = whole and uet.prefs.crc and not secure and packet:len() > CRC_LEN
	local body = has_crc and packet:range(0, packet:len() - CRC_LEN) or packet
	local walk = Walk.new(body, tree):run()

	if walk.fault and whole then
		tree:add_proto_expert_info(malformed, walk.fault)
	elseif not walk.fault and walk:left() > 0 then
		tree:add(fields.data, body:range(walk.at, walk:left()))
	end
	if has_crc then
		local ok = crc_ok(packet, pinfo)
		local item = tree:add(fields.crc, packet:range(body:len(), CRC_LEN))

		tree:add(fields.crc_ok, ok):set_generated()
		if not ok then
			item:add_proto_expert_info(bad_crc)
		end
	end
	tree:append_text(", " .. walk:summary())
	return walk:summary()
end

local udp_length = Field.new("udp.length")

function uet.dissector(tvb, pinfo, root)
	local total = tvb:len()
	if total == 0 then
		return 0
	end

	-- A trimming switch leaves the UDP length as it was.
	local lengths = {udp_length()}
	local whole = total == tvb:reported_len()
		and (#lengths == 0 or lengths[#lengths].value <= total + 8)
	named_port, entropy_header = read_port_header(tvb), nil
	local skip = named_port > 0 and PORT_HDR_LEN or 0
	local find_stride = named_port > 0 and headed_stride or burst_stride
	local stride = whole and uet.prefs.crc and find_stride(tvb, pinfo) or total
	local summary

	for at = skip, total - 1, stride do
		local packet = tvb:range(at, math.min(stride - skip, total - at))
		local text = dissect_packet(packet, whole, pinfo, root)
		summary = summary or text
	end
	if stride < total then
		summary = string.format("%s [burst of %d]", summary, math.ceil(total / stride))
	end
	if named_port > 0 then
		summary = string.format("%s [from service %d]", summary, named_port)
	end
	pinfo.cols.protocol = "UET"
	pinfo.cols.info = summary .. (whole and "" or " [cut short]")
	return total
end

DissectorTable.get("udp.port"):add(FIRST_PORT .. "-" .. LAST_PORT, uet)
uet:register_heuristic("udp", function(tvb, pinfo, root)
	return read_port_header(tvb) > 0 and uet.dissector:call(tvb, pinfo, root) > 0
end)

local native = Proto("fi_uet_native", "Ultra Ethernet entropy header")
local entropy = ProtoField.uint16("fi_uet_native.entropy", "Entropy")
native.fields = {entropy}

function native.dissector(tvb, pinfo, root)
	if tvb:len() <= ENTROPY_HDR_LEN then
		return 0
	end

	local header, whole = tvb:range(0, ENTROPY_HDR_LEN), tvb:len() == tvb:reported_len()
	root:add(native, header):add(entropy, header:range(0, 2))
	named_port, entropy_header = 0, header:raw()
	local summary = dissect_packet(tvb:range(ENTROPY_HDR_LEN), whole, pinfo, root)
	pinfo.cols.protocol = "UET"
	pinfo.cols.info = summary .. (whole and "" or " [cut short]")
	return tvb:len()
end

DissectorTable.get("ip.proto"):add(IP_PROTOCOL, native)
