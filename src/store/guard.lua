-- The guarded write; guard.rs and deletions.rs have the same conditions for servers without scripts.
-- ARGV[1] is 'seal', '', or a shortcut for a lone record with a TTL: 'NX', or an identity that it may replace.
-- KEYS: with 'seal', three stamps to fill in what is zero of the records' one seal, then the records' keys,
-- then perhaps a parcel: a key that holds the only record, of which ARGV then has just the head. Last comes the
-- deletion table, if the guards end with a check of it.
-- Further ARGV, for each record: its guard, its bytes, its TTL in milliseconds. A guard's 26th byte says that
-- an absent key is to stay absent.
-- Returns 1 if the shortcut wrote it. Otherwise the seal, then for each record 1 if it was written, 0 if the
-- table has a newer delete, -1 if the table is lost, or {written, head, length} of the old one.
local how, call, unpack = ARGV[1], redis.call, struct.unpack
local deletions, all = #ARGV[2] > 26 and KEYS[#KEYS], nil
local function check(guard, r)
  if not deletions then return 1 end
  local since, offset, missed = unpack('>I8I4B', guard, 27)
  if since == 0 then return 1 end
  all = all or redis.pcall('GETRANGE', deletions, '0', '11')
  if #all < 12 or unpack('>I8', all) == 0 then
    if missed == 1 then return -1 end
    if all.err then return 1 end
  end
  local own, slot = r:sub(9, 12), all
  for _ = 1, 2 do
    if #slot == 12 then
      local at, tag = unpack('>I8c4', slot)
      if at >= since and tag ~= own and (missed == 1 or tag ~= '\0\0\0\0') then return 0 end
    end
    slot = _ == 1 and call('GETRANGE', deletions, offset, offset + 11)
  end
  return 1
end
if how == 'NX' and check(ARGV[2], ARGV[3]) == 1 and call('SET', KEYS[1], ARGV[3], 'PX', ARGV[4], how)
  or #how == 16 and redis.pcall('GETRANGE', KEYS[1], '0', '15') == how and call('SET', KEYS[1], ARGV[3], 'PX', ARGV[4])
then return 1 end
local n, count, out = how == 'seal' and 3 or 0, (#ARGV - 1) / 3, {''}
local parcel, zero = KEYS[n + count + 1] ~= deletions and KEYS[n + count + 1], '\0\0\0\0\0\0\0\0'
local function set(k, r, ttl, ...)
  if ttl == '0' then return call('SET', k, r, ...) end
  return call('SET', k, r, 'PX', ttl, ...)
end
for i = 1, n do
  local token = ARGV[3]:sub(9 + 8 * i, 16 + 8 * i)
  local s = token == zero and redis.pcall('GET', KEYS[i])
  if type(s) == 'string' and #s == 16 then
    -- An add is void if its site or group was flushed after the time in its guard.
    local mode, _, before = unpack('>c1c16I8', ARGV[2])
    if i == 1 or mode ~= 'V' or unpack('>I8', s, 9) < before then token = s:sub(1, 8) end
  end
  out[1] = out[1] .. token
end
for i = 1, count do
  local k, guard, r, ttl = KEYS[n + i], ARGV[3 * i - 1], ARGV[3 * i], ARGV[3 * i + 1]
  local mode, seen, before, sparse = unpack('>c1c16I8B', guard)
  if n > 0 then r = r:sub(1, 16) .. out[1] .. r:sub(41) end
  local ok, fresh = mode == 'N', check(guard, r)
  out[i + 1] = 1
  -- Most adds find their key absent, and then one command is enough.
  if not ok and not ((mode == 'V' or mode == 'F') and fresh == 1 and how ~= 'NX' and not parcel and set(k, r, ttl, 'NX')) then
    local h = redis.pcall('GETRANGE', k, '0', '79')
    if type(h) ~= 'string' then
      if not h.err:find('WRONGTYPE') then return h end
      h, sparse = '', 0
    end
    local id, kind, seal, at, ends, tags = h, 0, '', 0, 0, 0
    if #h == 80 and h:sub(1, 2) == r:sub(1, 2) then
      kind, id, seal, at, ends, tags = h:byte(3), unpack('>c16c24I8I8xxxxxxxxxxxxI4', h)
    else
      id = (h .. zero .. zero):sub(1, 16)
    end
    local free = h == '' or at < before and (kind == 3 or kind == 2 and mode == 'V')
    ok = mode == 'R' or mode == 'S' and id == seen or mode == 'F' and (id == seen or free) or mode == 'V' and free
      or mode == 'L' and kind == 1 and tags == 0 and seal == r:sub(17, 40) and (ends == 0 or ends > before)
      or mode == 'T' and id:sub(9) == seen:sub(9)
      or mode == 'O' and not (kind == 1 and at > before and h:byte(6) == 0 and (h:byte(7) == 2 or h:byte(7) == 0 and seen:byte(1) == 1))
    if mode == 'R' or not ok then
      if tags > 0 then h = call('GETRANGE', k, 0, 79 + math.min(tags, 16384)) end
      out[i + 1] = {ok and 1 or 0, h, h == '' and 0 or call('STRLEN', k)}
    end
    -- A record that was there before the delete would have been replaced by its tombstone.
    if ok and fresh < 1 and (h == '' or kind == 3) then ok, out[i + 1] = false, fresh end
    ok = ok and not (sparse == 1 and h == '')
    -- A full server refuses a script's first write only if that can take memory.
    if ok and (mode == 'O' or mode == 'T') then call('DEL', k) end
  end
  if ok and parcel then
    local there = ttl == '0' and call('PERSIST', parcel) or call('PEXPIRE', parcel, ttl)
    if there == 0 then return redis.error_reply('OOM the record was evicted as it was written') end
    if n > 0 then call('SETRANGE', parcel, '16', out[1]) end
    call('RENAME', parcel, k)
  elseif ok then
    set(k, r, ttl)
  end
end
return out
