-- Removes from a forked Lmod the work that grows quadratically with the number of dependencies. None of this
-- changes the result of a load, and modproof compares a sample of the results with plain loads.
local shortcuts = {plain_open = io.open}

-- The path variables that have changed since their value was last computed, by name.
local stale = {}
local refresh

local plain_getenv = os.getenv
function os.getenv(name)
   if stale[name] then refresh(name) end
   return plain_getenv(name)
end

local function refresh_all()
   for name in pairs(stale) do refresh(name) end
end

local function with_fresh_environment(library, name)
   local plain = library[name]
   if not plain then return end
   library[name] = function(...)
      refresh_all()
      return plain(...)
   end
end
with_fresh_environment(os, "execute")
with_fresh_environment(io, "popen")

-- Lmod's base64 works bit by bit and copies all its text at each step. This faster one gives the same text.
local function speed_up_base64(base64)
   local encode, decode = base64.encode64, base64.decode64
   local function in_pieces(convert, pattern)
      local converted = setmetatable({}, {__index = function(known, piece)
         known[piece] = convert(piece)
         return known[piece]
      end})
      return function(text) return (text:gsub(pattern, converted)) end
   end
   local digits, pairs_of = {}, {}
   for i = 0, 63 do digits[i] = encode(string.char(i * 4)):sub(1, 1) end
   for i = 0, 4095 do pairs_of[i] = digits[math.floor(i / 64)] .. digits[i % 64] end
   local function encode_three(piece)
      local a, b, c = piece:byte(1, 3)
      if not c then return encode(piece) end
      return pairs_of[a * 16 + math.floor(b / 16)] .. pairs_of[b % 16 * 256 + c]
   end
   local fast_encode, fast_decode = in_pieces(encode_three, "..?.?"), in_pieces(decode, "....")
   local sample = '_ModuleTable_ = {mT = {["zlib"] = {fn = "/apps/z~?>.lua"},},}\n'
   if fast_encode(sample) == encode(sample) and fast_decode(encode(sample)) == sample then
      base64.encode64, base64.decode64 = fast_encode, fast_decode
   end
end

function shortcuts.on_require(name, library)
   if name == "base64" then speed_up_base64(library) end
   if name == "posix" then with_fresh_environment(library, "getenv") end
end

-- Lmod sorts and joins a whole path on each change. This delays that work until something reads the path.
local function join_paths_late()
   local Var, setenv = require("Var"), require("posix").setenv
   local expand, is_changing = Var.expand, false
   function Var.expand(self)
      if is_changing then return self.value end
      return expand(self)
   end
   function refresh(name)
      local var = stale[name]
      stale[name] = nil
      var.value = expand(var)
      setenv(name, var.value or nil, true)
   end
   for _, method in ipairs{"prepend", "append"} do
      local change = Var[method]
      Var[method] = function(self, ...)
         -- Lmod reacts at once when one of its own variables changes, so those are not delayed.
         if self.type ~= "path" or self.name:find("MODULE") or self.name:find("LMOD") then return change(self, ...) end
         is_changing = true
         change(self, ...)
         is_changing = false
         stale[self.name] = self
      end
   end
   for _, method in ipairs{"set", "unset", "remove", "pop", "setAlias", "setShellFunction"} do
      local change = Var[method]
      Var[method] = function(self, ...)
         if stale[self.name] then refresh(self.name) end
         return change(self, ...)
      end
   end
   with_fresh_environment(_G, "runTCLprog")
end

-- Lmod copies its whole state before each modulefile, only so that a `break` can restore it. This skips the
-- copy, and leaves a module that calls `break` to a plain load.
local function share_frames(give_up)
   local FrameStk, copy = require("FrameStk"), deepcopy
   local push, mt, variables = FrameStk.push, nil, nil
   function deepcopy(value)
      if value == mt or value == variables then return value end
      return copy(value)
   end
   function FrameStk.push(self, ...)
      mt, variables = self:mt(), self:varT()
      push(self, ...)
      mt, variables = nil, nil
   end
   FrameStk.LmodBreak = give_up
end

-- Lmod normalises every entry of a path again each time that it joins them. This caches the results.
local function remember_tidy_paths()
   local regularize, tidied = path_regularize, {}
   function path_regularize(path, full)
      if full or type(path) ~= "string" or path:byte() ~= 47 then return regularize(path, full) end
      if not path:find("/[/.]") and not path:find("[%s/]", -1) then return path end
      tidied[path] = tidied[path] or regularize(path)
      return tidied[path]
   end
end

-- Most calls of pathJoin have a simple folder and a simple name, which need no normalising.
local function join_plain_paths_directly()
   local join = pathJoin
   local function is_plain(part)
      return type(part) == "string" and part:find("^[%w/][%w/_+.-]*%w$") and not part:find("/[/.]")
   end
   local function join_directly(first, second, ...)
      if select("#", ...) == 0 and is_plain(first) and is_plain(second) and second:byte() ~= 47 then
         return first .. "/" .. second
      end
      return join(first, second, ...)
   end
   pathJoin = join_directly
   sandbox_registration{pathJoin = join_directly}
end

-- Lmod sorts the loaded modules before each modulefile, but only a Tcl modulefile reads that list.
local function list_modules_only_for_tcl()
   local MT, FrameStk, evaluate = require("MT"), require("FrameStk"), loadModuleFile
   local list, later = MT.list, "the list comes later"
   function MT.list(self, kind, status)
      if kind == "both" and status == "active" then return {later} end
      return list(self, kind, status)
   end
   function loadModuleFile(options)
      if options.mList == later and not options.file:find("%.lua$") then
         options.mList = table.concat(list(FrameStk:singleton():mt(), "both", "active"), ":")
      end
      return evaluate(options)
   end
end

-- With cached loads, Lmod rebuilds its index from the spider cache for every name that it looks up. This
-- keeps the index until MODULEPATH changes.
local function keep_the_cached_index()
   local ModuleA = require("ModuleA")
   local singleton, index, built_for = ModuleA.singleton, nil, nil
   function ModuleA.singleton(self, options)
      if not (options and options.spider_cache) or options.reset then
         index = nil
         return singleton(self, options)
      end
      local modulepath = table.concat(require("FrameStk"):singleton():mt():modulePathA(), ":")
      if not index or modulepath ~= built_for then
         index = singleton(self, options)
         built_for = modulepath
      end
      return index
   end
end

function shortcuts.take(give_up)
   join_paths_late()
   share_frames(give_up)
   remember_tidy_paths()
   join_plain_paths_directly()
   list_modules_only_for_tcl()
   keep_the_cached_index()
end

return shortcuts
