-- Notes what a load depends on: files, module names, commands, the host and the time. inputs.py reads these
-- notes.
local notes = ...
local before, is_called_by_foreign_code = notes.before, notes.is_called_by_foreign_code
local inputs = {}
local is_indexing, site_can_refuse = false, false
local environment, exists  -- Set once posix has loaded.

local function set_of(words)
   local set = {}
   for word in words:gmatch("%S+") do set[word] = true end
   return set
end

local function varies(why) notes.once("varies", why) end

local function note_file(kind, path)
   if type(path) == "string" and not is_indexing and not notes.is_lmods(path) then notes.once(kind, path) end
end

local function tests(path) note_file("tests", path) end
local function reads(path) note_file("reads", path) end

local function writes(path)
   if type(path) == "string" then note_file(exists(path) and "writes" or "creates", path) end
end

local function opens(path, mode)
   mode = mode or "r"
   if mode:find("[r+]") then reads(path) end
   if mode:find("[wa+]") then writes(path) end
end

-- Most callers want only a file's type, which does not change with its date or owner.
local function stats(type_field)
   return function(path, field)
      if is_indexing then return end
      note_file(field ~= type_field and is_called_by_foreign_code(2) and "stats" or "tests", path)
   end
end

-- If the site's code contains one of these words, that code may be able to refuse a load.
local WAYS_TO_REFUSE = {"Error", "Break", "Warning", "%f[%w]error%f[%W]", "assert", "exit", ":report", ":warning"}

local function reads_code(path)
   reads(path)
   local file = type(path) == "string" and not notes.is_lmods(path) and notes.plain_open(path)
   if not file then return end
   if path:find("/spiderT%.lua[^/]*$") then return file:close() end  -- Lmod's cache is data, not code.
   notes.add("includes", path)
   local code = (file:read("*a") or ""):gsub("%-%-[^\n]*", "")
   file:close()
   for _, word in ipairs(WAYS_TO_REFUSE) do
      site_can_refuse = site_can_refuse or code:find(word) ~= nil
   end
end

-- A hook that logs usage asks for the host and the time. That is harmless while nothing in the
-- site's code can stop a load.
local function is_for_a_log()
   return notes.hooks_running > 0 and not site_can_refuse
end

local function asks_for_the_time()
   if is_called_by_foreign_code(2) and not is_for_a_log() then varies("it asks for the time") end
end

local function asks_for_the_host()
   if is_called_by_foreign_code(2) and not is_for_a_log() then notes.once("host", "") end
end

local LOGGERS = set_of "logger /bin/logger /usr/bin/logger"

local function is_noted(command)
   if command:find(notes.here, 1, true) or not is_called_by_foreign_code(100) then return false end
   -- Lmod runs these only to format its messages.
   if command:find("^stty size") or command:find("^tput cols") then return false end
   local only_logs = LOGGERS[command:match("%S+") or ""] and not command:gsub("2>&1", ""):find("[;|&`\n]")
   return not only_logs and not (command:find("^hostname[%s%-%w]*$") and is_for_a_log())
end

local function note_command(command)
   local variables = {}
   for name, value in pairs(environment()) do variables[#variables + 1] = name .. "=" .. value end
   notes.add("runs", "sh", command, (table.unpack or unpack)(variables))
   if notes.hooks_running == 0 then notes.add("personal") end
end

before(io, "open", opens)
before(io, "lines", reads)
before(io, "input", reads)
before(io, "output", writes)
before(io, "popen", function(command, mode)
   if is_noted(tostring(command)) then
      if mode == "w" then varies("it writes to a command") else note_command(command) end
   end
   notes.flush()
end)
local is_executing = false
notes.around(os, "execute", function(command)
   is_executing = notes.lmod_folder and is_noted(tostring(command))
   if is_executing then note_command(command) end
   notes.flush()
end, function(result)
   if is_executing then notes.add("ended", (result == true or result == 0) and "well" or "badly") end
end)
before(os, "time", asks_for_the_time)
before(os, "date", asks_for_the_time)
before(os, "clock", asks_for_the_time)
before(os, "getenv", function(name)
   if name == "HOSTNAME" and is_called_by_foreign_code(2) and not is_for_a_log() then notes.once("host", "") end
end)
before(_G, "loadfile", reads_code)
before(_G, "dofile", reads_code)

local function is_not_understood(name)
   return function()
      if not is_indexing and is_called_by_foreign_code(100) then varies("it calls " .. name) end
   end
end
before(math, "random", is_not_understood("math.random"))
before(package, "loadlib", is_not_understood("package.loadlib"))
for _, name in ipairs{"remove", "rename", "tmpname"} do before(os, name, is_not_understood("os." .. name)) end

-- How to note each function of posix and lfs. A call to a function that is in neither table means that the
-- load cannot be reused.
local CONSULTS = {
   access = tests, readlink = tests, realpath = tests,
   stat = stats("type"), lstat = stats("type"), attributes = stats("mode"), symlinkattributes = stats("mode"),
   dir = reads, files = reads, mkdir = writes,
   uname = asks_for_the_host, hostid = asks_for_the_host,
   gettimeofday = asks_for_the_time, time = asks_for_the_time, clock_gettime = asks_for_the_time,
}
local CONSULTS_NOTHING = set_of [[
   getenv setenv getcwd currentdir basename dirname errno set_errno localtime gmtime mktime strptime
   getuid geteuid getgid getegid getgroups getlogin isatty openlog syslog closelog _exit
   S_ISBLK S_ISCHR S_ISDIR S_ISFIFO S_ISLNK S_ISREG S_ISSOCK
]]

local function watch_library(library_name, library)
   for name in pairs(library) do
      if not CONSULTS_NOTHING[name] then
         before(library, name, CONSULTS[name] or is_not_understood(library_name .. "." .. tostring(name)))
      end
   end
end

local function is_posix(name) return name:find("^posix%f[.%z]") and not name:find("^posix%._") end

function inputs.on_require(name, library)
   if name == "posix" then
      local access = library.access
      function environment() return library.getenv() end
      function exists(path) return access(path, "f") end
      for part_name, part in pairs(package.loaded) do
         if is_posix(part_name) and type(part) == "table" then watch_library(part_name, part) end
      end
   elseif name == "lfs" or (environment and is_posix(name)) then
      watch_library(name, library)
   end
end

-- Notes where `require` looks for the site's own libraries. Compiled code cannot be traced, so a load that
-- uses it cannot be reused.
local function watch_searches()
   local function find(name, templates, on_found)
      for template in templates:gmatch("[^;]+") do
         local path = template:gsub("%?", (name:gsub("%.", "/")))
         local file = notes.plain_open(path)
         if file then
            file:close()
            on_found(path)
            return true
         end
      end
   end
   local function loads_compiled_code(path)
      if not (notes.is_lmods(path) or path:find("/posix[/.]") or path:find("/lfs%.so$") or path:find("/term/")) then
         varies("it loads " .. path)
      end
   end
   table.insert(package.searchers or package.loaders, 2, function(name)
      if find(name, package.path, reads_code) or find(name, package.cpath, loads_compiled_code) then return end
      if is_called_by_foreign_code(4) then varies("it looks for the Lua library " .. name) end
   end)
end

local function watch_lookups()
   local MName = require("MName")
   local new = MName.new
   function MName.new(...)
      local name = new(...)
      name.as_asked = name:userName()  -- Lmod changes that name when it looks it up.
      return name
   end
   -- An alias, a range or the start of a version may later resolve to any version of the package.
   local package_of = MName.sn
   for _, method in ipairs{"fn", "valid"} do
      local find = MName[method]
      MName[method] = function(name)
         local path = find(name)
         -- Other types of name are looked up among the loaded modules.
         if name.__sType ~= "load" then return path end
         notes.once("name", name.as_asked)
         if name.as_asked ~= name:userName() then notes.once("name", package_of(name)) end
         return path
      end
   end
   -- For an unknown package, Lmod's lookup ends here. Note only such names, since Lmod also calls this
   -- function for the known names in a `conflict`.
   function MName.sn(name)
      local found = package_of(name)
      if not found and name.__sType == "load" then notes.once("name", name:userName()) end
      return found
   end
end

function inputs.follow_lmod()
   watch_searches()
   watch_lookups()
   -- Ignore the files that Lmod reads for its index. modproof walks the trees itself, and knows what has
   -- changed.
   notes.around(require("DirTree"), "new", function() is_indexing = true end, function() is_indexing = false end)
end

return inputs
