function yes = libisloaded(~)
global loaded
yes = ~isempty(loaded);
end
