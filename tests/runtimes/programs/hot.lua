-- Spends its time in one loop, for ever.
local function simmer(seed)
    for _ = 1, 200000 do -- the hot loop
        seed = (seed * 31 + 7) % 1000003
    end
    return seed
end

print("ready")
io.stdout:flush()
local seed = 1
while seed >= 0 do
    seed = simmer(seed)
end
