-- Makes Lmod write notes on each load to the file MODPROOF_NOTES. Lua runs this first if LUA_INIT names it.
local here = debug.getinfo(1, "S").source:match("^@(.*/)")
local notes = assert(loadfile(here .. "notes.lua"))(here)
local inputs = assert(loadfile(here .. "trace_inputs.lua"))(notes)
local loads = assert(loadfile(here .. "trace_loads.lua"))(notes)

local function follow_lmod()
   notes.lmod_folder = assert(debug.getinfo(initialize_lmod, "S").source:match("^@(.*/)libexec/"))
   require("posix").setenv("LUA_INIT", nil, true)
   local function enter_hook() notes.hooks_running = notes.hooks_running + 1 end
   local function leave_hook() notes.hooks_running = notes.hooks_running - 1 end
   notes.around(require("Hook"), "apply", enter_hook, leave_hook)
   if rawget(_G, "ExitHookA") then notes.around(ExitHookA, "apply", enter_hook, leave_hook) end
   inputs.follow_lmod()
   loads.follow_lmod()
   notes.add("start")
end

-- Lmod chooses again how to run Tcl each time that it initialises, so this may have to wrap it again.
local traced_run_tcl
local function follow_tcl()
   local run_tcl, setenv = runTCLprog, require("posix").setenv
   if run_tcl == traced_run_tcl then return end
   function traced_run_tcl(program, arguments)
      notes.flush()
      setenv("MODPROOF_TCL_PROGRAM", program, true)
      notes.once("reads", arguments:match("^.*%s(/%S+)$"))
      return run_tcl(here .. "trace.tcl", arguments)
   end
   runTCLprog = traced_run_tcl
end

-- Lmod copies a library's functions into locals, so each library must be patched as soon as it has loaded.
local plain_require = require
function require(name)
   local is_first = not package.loaded[name]
   -- The site's code is loaded after this package.
   if name == "StandardPackage" and is_first then follow_lmod() end
   if name == "SitePackage" and notes.lmod_folder then follow_tcl() end
   local library = plain_require(name)
   if is_first and type(library) == "table" then inputs.on_require(name, library) end
   return library
end

return notes
