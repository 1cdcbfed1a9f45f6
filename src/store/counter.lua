-- Adds to a stored integer in place, which keeps its TTL and the time at which it was written.
-- KEYS: the record's, then its three stamps if ARGV[1] is empty.
-- ARGV: the seal, the time, the amount, a new token.
-- Returns whether it counted, and the record's first bytes.
-- Lua's numbers are doubles, so the sum is done in halves of 32 bits.
local seal = ARGV[1]
for i = 2, #KEYS do
  local s = redis.pcall('GET', KEYS[i])
  seal = seal .. (type(s) == 'string' and s:sub(1, 8) or '')
end
local r = redis.pcall('GETRANGE', KEYS[1], 0, 88)
if type(r) ~= 'string' then return r.err:find('WRONGTYPE') and {0, ''} or r end
if #r ~= 88 or r:sub(1, 5) ~= '\193\1\1\2\0' or r:sub(17, 40) ~= seal then return {0, r} end
local ends, high, low = struct.unpack('>I8', r, 49), struct.unpack('>i4I4', r, 81)
local more, less = struct.unpack('>i4I4', ARGV[3])
high, low = high + more + math.floor((low + less) / 2 ^ 32), (low + less) % 2 ^ 32
if high >= 2 ^ 31 or ends > 0 and ends <= tonumber(ARGV[2]) then return {0, r} end
if high < 0 then high, low = 0, 0 end
r = r:sub(1, 8) .. ARGV[4] .. seal .. r:sub(41, 56) .. ('\0'):rep(8) .. r:sub(65, 80) .. struct.pack('>I4I4', high, low)
redis.call('SETRANGE', KEYS[1], 0, r)
return {1, r}
