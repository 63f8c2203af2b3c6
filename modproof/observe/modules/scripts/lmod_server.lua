-- usage: lua lmod_server.lua PATH_OF_LMOD MARK
-- Starts the site's own Lmod once, lets it index MODULEPATH, then forks it for each request.
-- A request is a line with one module name. Lmod's output goes to our stdout and stderr, and MARK
-- ends the reply on both. trace.lua writes the notes for each load.
-- Any error here makes modproof use plain loads instead.
local lmod, mark = arg[1], arg[2]
local here = arg[0]:match(".*/")
local GAVE_UP = 99

local file = assert(io.open(lmod))
local source, calls = file:read("*a"):gsub("^#![^\n]*", ""):gsub("\nmain%(%)%s*$", "\n")
file:close()
assert(calls == 1, "this Lmod does not end in main()")

local shortcuts = dofile(here .. "lmod_shortcuts.lua")
local notes = dofile(here .. "trace.lua")

-- Lmod copies a library's functions into locals, so each library must be patched as soon as it has loaded.
local plain_require = require
function require(name)
   local first = not package.loaded[name]
   local library = plain_require(name)
   if first and type(library) == "table" then shortcuts.on_require(name, library) end
   return library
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

local posix = require("posix")
if (os.getenv("GLIBC_TUNABLES") or ""):find("top_pad=4000000$") then posix.setenv("GLIBC_TUNABLES", nil, true) end
local function give_up() io.stdout:flush(); posix._exit(GAVE_UP) end
shortcuts.take(give_up)

-- Each load initialises Lmod again, which would replace our runTCLprog with Lmod's own.
local run_tcl, initialize = runTCLprog, initialize_lmod
function initialize_lmod(...)
   initialize(...)
   runTCLprog = run_tcl
end

local modulepath = os.getenv("MODULEPATH")
local cached_loads = require("Cosmic"):singleton():value("LMOD_CACHED_LOADS")
local use_cache = cached_loads and cached_loads ~= "no"
if use_cache then  -- Reading the cache may evaluate modulefiles, which needs a controller.
   local controllers = package.loaded.MainControl or package.loaded.MasterControl
   MCP, mcp = controllers.build("load"), controllers.build("load")
   Shell = require("BaseShell"):build("bash")
end
require("ModuleA"):singleton{spider_cache = use_cache}:search("modproof-warms-the-index")
for _, name in ipairs{
   "Bare", "Bash", "CMake", "Csh", "Fish", "Lisp", "Perl", "Python", "R", "Rc", "Ruby", "Optiks",
   "MC_Access", "MC_CheckSyntax", "MC_ComputeHash", "MC_DependencyCk", "MC_Load", "MC_MgrLoad", "MC_Quiet",
   "MC_Refresh", "MC_Show", "MC_Spider", "MC_Unload", "MN_Between", "MN_Exact", "MN_Latest", "MN_Match",
} do pcall(require, name) end

-- If a start-up hook changes MODULEPATH, the index is no longer valid, so give up.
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

-- If a forked child allocates in the heap's scattered holes, the kernel must copy a page for each hole. On a
-- large tree, that costs more than the load. So fill the holes with small tables until the heap grows.
local function fill_holes()
   local function pages()
      local statm = assert(shortcuts.plain_open("/proc/self/statm"))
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
notes.flush()
answer(0, false)
for name in io.lines() do
   local stdin = assert(posix.open(here .. "one-line", posix.O_RDONLY))
   local pid = assert(posix.fork())
   if pid == 0 then
      posix.dup2(stdin, 0)
      arg = {[0] = lmod, "bash", "load", name}
      local ended_well = pcall(main)
      notes.flush()
      io.flush()
      io.stdout:flush()
      posix._exit(ended_well and 0 or GAVE_UP)
   end
   local _, how, status = posix.wait(pid)
   answer(how == "exited" and status or GAVE_UP, posix.read(stdin, 1) == "")
   posix.close(stdin)
end
