-- Does what each line of its input says, and answers "done LINE".
local commands = {}

function commands.heat()
    local sum = 0
    for i = 1, 10000 do -- loop
        if i > 5000 then
            sum = sum + 2 -- branch
        else
            sum = sum + 1
        end
    end
end

-- One trace with more exits than a group of stubs holds.
function commands.guards()
    local body = string.rep("n = n * 3 % 1001 if n < 0 then break end ", 40)
    assert(load("local n = 1 for i = 1, 1000 do " .. body .. " end"))()
end

function commands.abort()
    for i = 1, 100 do
        local _ = function() return i end -- closure
    end
end

function commands.flush()
    jit.flush()
end

io.stdout:setvbuf("line")
for line in io.lines() do
    if commands[line] then
        commands[line]()
    end
    print("done " .. line)
end
