-- Keeps LuaJIT busy for a number of seconds of CPU time, with branches, strings, new functions and flushes.
local function sieve(limit)
    local composite, count = {}, 0
    for i = 2, limit do
        if not composite[i] then
            count = count + 1
            for j = i * i, limit, i do
                composite[j] = true
            end
        end
    end
    return count
end

local function collatz(limit)
    local longest = 0
    for start = 1, limit do
        local n, steps = start, 0
        while n > 1 do
            n = n % 2 == 0 and n / 2 or 3 * n + 1
            steps = steps + 1
        end
        longest = math.max(longest, steps)
    end
    return longest
end

local function words(count)
    local parts = {}
    for i = 1, count do
        parts[i] = string.format("%x", i * 2654435761 % 65536):upper()
    end
    table.sort(parts)
    return #table.concat(parts)
end

local round = 0
while os.clock() < tonumber(arg[1]) do
    round = round + 1
    local fresh = load("local s = 0 for i = 1, 200000 do s = (s + i * " .. round .. ") % 1001 end return s")
    assert(sieve(50000) + collatz(5000) + words(2000) + fresh() > 0)
    if round % 20 == 0 then
        jit.flush()
    end
end
