-- Notes what each modulefile asks for, tests, loads and unloads in Lmod. record.py reads these notes.
local notes = ...
local before, around = notes.before, notes.around
local loads = {}
local is_loading = {}  -- For each modulefile that is being evaluated: whether it is being loaded.
local files = {}  -- The path of each of those modulefiles.
local is_asking = {}  -- For each depth: whether Lmod is working on a request of that modulefile.
local getenv = os.getenv

local function note(...)
   if is_loading[#is_loading] ~= false then notes.add(...) end
end

local function note_outside_hooks(...)
   if notes.hooks_running == 0 then note(...) end
end

local modulepath = getenv("MODULEPATH")
local function note_modulepath()
   if getenv("MODULEPATH") == modulepath then return end
   modulepath = getenv("MODULEPATH")
   notes.add("modulepath", modulepath)
end

local function loaded_version(name)
   return require("FrameStk"):singleton():mt():fullName(name:sn())
end

local function follow_modulefiles()
   local FrameStk = require("FrameStk")
   around(_G, "loadModuleFile", function(options)
      local name, how = FrameStk:singleton():fullName(), mode()
      note_modulepath()
      if how == "load" then notes.add("enter", name, options.file) end
      local is_deliberate = is_loading[#is_loading] and not is_asking[#is_loading]
      if how == "unload" then notes.add("unload", name, is_deliberate and "deliberately") end
      is_loading[#is_loading + 1] = how == "load"
      files[#is_loading] = options.file
      if how == "load" then notes.flush() end
   end, function(status)
      if table.remove(is_loading) then
         note_modulepath()
         notes.add("leave", status == false and "failed" or "loaded")
      end
   end)
   local run = sandbox_run
   function sandbox_run(code)
      local ended_well, problem = run(code)
      if ended_well == nil then note("unparsed") end
      return ended_well, problem
   end
end

-- Appends the five words that describe one name of a request. They are the fields of Option in requests.py.
local function describe(words, kind, name, is_met)
   -- At this point, Lmod has resolved an alias to its target. It has not expanded the start of a version.
   local package, version = name:sn(), name.__versionStr
   local was_looked_up = package and name.__sType == "load"
   words[#words + 1] = was_looked_up and package .. (version and "/" .. version or "") or name:userName()
   words[#words + 1] = name.__is or ""
   words[#words + 1] = name.__ie or ""
   words[#words + 1] = is_met and loaded_version(name) or ""
   words[#words + 1] = kind ~= "prereq" and (name:valid() and "exists" or "missing") or ""
   return words
end

local function note_request(kind, names, any_of, is_met)
   local unpack, words = table.unpack or unpack, {}
   for i, name in ipairs(names) do
      describe(words, kind, name, is_met(name))
      if not any_of or i == #names then
         notes.add("asks", kind, unpack(words))
         words = {}
      end
   end
end

local function follow_requests(Load)
   -- Lmod treats a request as met by any version, even if another version replaced the one that it loaded.
   local function is_met(name) return name:isloaded() or (name:valid() and loaded_version(name)) end
   local function follow_load(method, kind, any_of)
      local plain = Load[method]
      if not plain then return end
      Load[method] = function(self, names)
         local depth = #is_loading
         if is_asking[depth] then return plain(self, names) end
         is_asking[depth] = true
         local ended_well, result = pcall(plain, self, names)  -- Lmod 8.6 crashes on some missing versions.
         is_asking[depth] = nil
         note_request(kind, names, any_of, is_met)
         if not ended_well then error(result, 0) end
         return result
      end
   end
   local loads_prerequisites = Load.prereq == Load.depends_on
   for _, method in ipairs{"load_usr", "always_load", "depends_on"} do follow_load(method, "load") end
   for _, method in ipairs{"load_any", "depends_on_any"} do follow_load(method, "load", true) end
   follow_load("try_load", "try")
   before(Load, "family", function(_, family) note("family", family) end)
   for method, any_of in pairs{prereq = false, prereq_any = true} do
      if loads_prerequisites then
         follow_load(method, "load", any_of)
      else
         before(Load, method, function(_, names)
            note_request("prereq", names, any_of, function(name) return not name:prereq() end)
         end)
      end
   end
end

-- Lmod names each of its own errors by a key, which no translation or hook changes.
local KINDS = {
   e_Failed_Load = "missing", e_Failed_Load_2 = "missing", e_Illegal_Load = "missing",
   e_Failed_Load_any = "none-exists", e_Failed_depends_any = "none-exists",
   e_Prereq = "prerequisite", e_Prereq_Any = "prerequisite",
   e_Conflict = "conflict", e_Conflict_Downstream = "conflict", e_Family_Conflict = "conflict",
   e_No_AutoSwap = "swap", e_Forbidden = "forbidden",
}

local function text_of(first, ...)
   if type(first) ~= "table" then
      local words = {}
      for i, word in ipairs{first, ...} do words[i] = tostring(word) end
      return table.concat(words)
   end
   if first.msg == "e_Unable_2_Load" then return tostring(first.fn) .. ": " .. tostring(first.message) end
   return first.literal_msg or require("i18n")(first.msg, first)
end

local function follow_messages(Control, Load)
   local function on_error(_, first, ...)
      local details = type(first) == "table" and first or {}
      note_modulepath()
      -- Lmod reports every error of a Tcl file through LmodError too, so trace_loads.tcl notes the refusals
      -- of Tcl files.
      local is_lua = #is_loading > 0 and files[#is_loading]:find("%.lua$")
      if is_lua and type(first) ~= "table" then note("refuses", text_of(first, ...)) end
      notes.add("error", KINDS[details.msg] or "error", text_of(first, ...), details.module_list)
   end
   local function on_warning(_, first, ...)
      local is_about_a_swap = type(first) == "table" and first.msg == "w_MissingModules"
      if haveWarnings() and not is_about_a_swap then note("warning", text_of(first, ...)) end
   end
   local function on_message(_, first, ...)
      if type(first) ~= "table" then note("says", text_of(first, ...)) end
   end
   local listeners = {error = on_error, report = on_error, warning = on_warning, message = on_message, msg_raw = on_message}
   for method, listener in pairs(listeners) do
      if rawget(Load, method) then before(Load, method, listener) end
      if rawget(Control, method) then before(Control, method, listener) end
   end
end

-- Notes the errors that the author raises on purpose, to distinguish them from mistakes in the file.
local function follow_refusals()
   local _, sandbox = sandbox_run("return {error = error, assert = assert}")
   local function noted_error(message, level)
      note("refuses", message)
      error(message, level == 0 and 0 or (level or 1) + 1)
   end
   local function noted_assert(value, message, ...)
      -- A failed condition gives false, and is a refusal. A failed call, such as io.open, gives nil.
      if value == false then note("refuses", message) end
      if not value then error(message or "assertion failed!", message and 0 or 2) end
      return value, message, ...
   end
   sandbox_registration{error = sandbox.error and noted_error, assert = sandbox.assert and noted_assert}
end

local function follow_questions(Load)
   local isloaded_plainly, MName = isloaded, require("MName")
   function isloaded(name)
      local answer = isloaded_plainly(name)
      if type(name) == "string" then note("tested", name, answer and loaded_version(MName:new("mt", name))) end
      return answer
   end
   local _, os_of_modulefiles = sandbox_run("return os")
   for _, library in ipairs{os, os_of_modulefiles} do
      before(library, "getenv", function(name)
         if notes.is_called_by_foreign_code(2) then note_outside_hooks("variable", name, getenv(name)) end
      end)
   end
   for _, name in ipairs{"myShellName", "myShellType"} do
      before(_G, name, function()
         if notes.is_called_by_foreign_code(2) then note_outside_hooks("shell", "asked") end
      end)
   end
   before(Load, "source_sh", function(_, _, script) note("includes", tostring(script):match("^%s*(/%S+)") or "") end)
   for _, method in ipairs{"set_alias", "set_shell_function"} do
      before(Load, method, function() note("shell", "written") end)
   end
   sandbox_registration{isloaded = isloaded, myShellName = myShellName, myShellType = myShellType}
end

-- Notes the variables, aliases and functions of the module that was asked for, and not of its dependencies.
-- Newer versions of Lmod pass the arguments in one table.
local function follow_settings(Load)
   local kinds = {
      setenv = "sets", pushenv = "sets", prepend_path = "extends", append_path = "extends",
      set_alias = "defines", set_shell_function = "defines",
   }
   for method, kind in pairs(kinds) do
      before(Load, method, function(_, name, value)
         if #is_loading ~= 1 then return end
         if type(name) == "table" then name, value = name[1], name[2] end
         note_outside_hooks(kind, name, value)
      end)
   end
end

local function on_print(...)
   if notes.is_called_by_foreign_code(2) then note("prints", text_of(...)) end
end
before(_G, "print", on_print)
before(io, "write", on_print)
before(getmetatable(io.stdout).__index, "write", function(file, ...)
   if (file == io.stdout or file == io.stderr) and notes.is_called_by_foreign_code(2) then
      note(file == io.stdout and "prints" or "says", text_of(...))
   end
end)

function loads.follow_lmod()
   local Control = package.loaded.MainControl or package.loaded.MasterControl
   local Load = require("MC_Load")
   follow_modulefiles()
   follow_requests(Load)
   follow_messages(Control, Load)
   follow_refusals()
   follow_questions(Load)
   follow_settings(Load)
   before(require("Exec"), "register", function(_, code) notes.add("executes", code) end)

   -- To write its error about a missing module, Lmod would evaluate every modulefile. This fixed answer
   -- avoids that.
   local plain_capture = capture
   function capture(command, ...)
      if command:find("--spider_timeout", 1, true) then return "\nfalse\n" end
      return plain_capture(command, ...)
   end
end

return loads
