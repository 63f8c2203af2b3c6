-- usage: lua lmod_server.lua PATH_OF_LMOD MARK STDIN_FILE
-- Starts the site's own Lmod once, lets it index MODULEPATH, then forks it for each request.
-- A request is one line of tab-separated module names. Lmod's output goes to our stdout and
-- stderr, and MARK closes both. Any error here makes modproof use plain loads instead.
local lmod, mark, stdin_file = arg[1], arg[2], arg[3]

local file = assert(io.open(lmod))
local source, calls = file:read("*a"):gsub("^#![^\n]*", ""):gsub("\nmain%(%)%s*$", "\n")
file:close()
assert(calls == 1, "this Lmod does not end in main()")

-- Lmod's base64 works bit by bit and takes a third of a load. This gives the same text.
local function speed_up_base64(base64)
   local original, digits, pairs_of = base64.encode64, {}, {}
   local alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
   for i = 0, 63 do digits[i] = alphabet:sub(i + 1, i + 1) end
   for i = 0, 4095 do pairs_of[i] = digits[math.floor(i / 64)] .. digits[i % 64] end
   local function encode(text)
      local whole, out, n = #text - #text % 3, {}, 0
      for i = 1, whole, 3 do
         local a, b, c = text:byte(i, i + 2)
         local low = b % 16
         out[n + 1], out[n + 2], n = pairs_of[a * 16 + (b - low) / 16], pairs_of[low * 256 + c], n + 2
      end
      return table.concat(out) .. (whole < #text and original(text:sub(whole + 1)) or "")
   end
   local sample = source:sub(1, 1000)
   if original and encode(sample) == original(sample) then base64.encode64 = encode end
end

local plain_require = require
function require(name)
   local first = not package.loaded[name]
   local loaded = plain_require(name)
   if first and name == "base64" and type(loaded) == "table" then speed_up_base64(loaded) end
   return loaded
end
arg = {[0] = lmod}
assert((loadstring or load)(source, "@" .. lmod))()
require = plain_require

-- There is no command line yet, so site code that reads it at start-up needs plain loads.
local looked = false
arg = setmetatable({[0] = lmod}, {
   __index = function() looked = true end,
   __len = function() looked = true; return 0 end,
   __pairs = function() looked = true; return next, {} end,
})
initialize_lmod()
assert(not looked, "the site's package reads the command line")
local cached = require("Cosmic"):singleton():value("LMOD_CACHED_LOADS")
assert(cached == "no" or not cached, "loads go through the spider cache")

local posix = require("posix")
local modulepath = os.getenv("MODULEPATH")
require("ModuleA"):singleton{spider_cache = false}:search("modproof-warms-the-index")
for _, name in ipairs{
   "Bare", "Bash", "CMake", "Csh", "Fish", "Lisp", "Perl", "Python", "R", "Rc", "Ruby", "Optiks",
   "MC_Access", "MC_CheckSyntax", "MC_ComputeHash", "MC_DependencyCk", "MC_Load", "MC_MgrLoad",
   "MC_Refresh", "MC_Show", "MC_Spider", "MC_Unload", "MN_Between", "MN_Exact", "MN_Latest", "MN_Match",
} do pcall(require, name) end

-- Lmod tidies every entry of a path again on each change, which takes another third.
local regularize, tidied = path_regularize, {}
function path_regularize(path, full)
   if full or type(path) ~= "string" or path:byte() ~= 47 then return regularize(path, full) end
   tidied[path] = tidied[path] or regularize(path)
   return tidied[path]
end

local function give_up() io.stdout:flush(); posix._exit(1) end

-- Lmod runs spider to explain an error. Every failure is repeated as a plain load, so skip that.
local plain_capture = capture
function capture(command, ...)
   if command:find("--spider_timeout", 1, true) then give_up() end
   return plain_capture(command, ...)
end

-- If a start-up hook changes MODULEPATH, the index no longer fits, so give up.
local hook = require("Hook")
local apply = hook.apply
function hook.apply(name, ...)
   if name ~= "startup" then return apply(name, ...) end
   apply(name, ...)
   if os.getenv("MODULEPATH") ~= modulepath then give_up() end
end

local function answer(status, read_stdin)
   io.stderr:write(mark)
   io.stdout:write(" ", tostring(status), read_stdin and " read" or " unread", mark)
   io.stdout:flush()
end

-- A child that allocates in the heap's scattered holes must copy a page for each, which on a large
-- tree costs more than the load. So fill the holes, with small tables, until the heap grows.
local function fill_holes()
   local function pages()
      local statm = assert(io.open("/proc/self/statm"))
      return statm:read("*n"), statm:close()
   end
   local before, limit = pages(), 3 * collectgarbage("count")
   while pages() <= before and collectgarbage("count") < limit do
      for _ = 1, 2000 do local _, _ = {0}, {0, 0} end
   end
end

collectgarbage()
collectgarbage("stop")
pcall(fill_holes)
answer(0, false)
for request in io.lines() do
   local stdin = assert(posix.open(stdin_file, posix.O_RDONLY))
   local pid = assert(posix.fork())
   if pid == 0 then
      posix.dup2(stdin, 0)
      arg = {[0] = lmod, "bash", "load"}
      for name in request:gmatch("[^\t]+") do arg[#arg + 1] = name end
      local ended_well = pcall(main)
      io.flush()
      io.stdout:flush()
      posix._exit(ended_well and 0 or 1)
   end
   local _, how, status = posix.wait(pid)
   answer(how == "exited" and status or 1, posix.read(stdin, 1) == "")
   posix.close(stdin)
end
