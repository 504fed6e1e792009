classdef Stream < gpustream.Reader
    %STREAM A gpustream stream, in MATLAB or Octave.
    %
    %   stream = gpustream.Stream('record_len', 1024, 'process', 'spectrum');
    %   stream.start();
    %   buffer = stream.acquire();      % empty at the end
    %   imagesc(squeeze(buffer.result(:, 1, :, 1)));
    %
    %   Stages are nested structs, and their results come by name:
    %
    %   stream = gpustream.Stream('stage', struct('bscan', struct('kind', 'spectrum')));
    %   stream.start();
    %   buffer = stream.acquire();
    %   imagesc(squeeze(buffer.results.bscan(:, 1, :, 1)));
    %
    %   gpustream.Stream('config', 'scan.toml') reads a settings file. The methods of gpustream.Reader are a stream's too.
    %   docs/keys.md lists the settings and counters. Errors have identifiers such as gpustream:value.

    methods
        function self = Stream(varargin)
            %STREAM Opens a stream with name-value settings, or a struct of them. It does not arm the card.
            [config, tidy] = gpustream.internal.configure(varargin); %#ok<ASGLU>
            [~, opened] = gpustream.internal.checked(config, 'open', config, {'uint64', 1});
            self.attach(opened, []);
        end

        function start(self)
            %START Arms the card. Each start begins a new run, with the counters at 0.
            self.call('start');
            self.releaseHeld();
        end

        function stop(self)
            %STOP Stops the card. Waiting buffers can still be acquired.
            self.call('stop');
        end

        function trigger(self, count)
            %TRIGGER Fires the card's software trigger count times (default 1). Each gives one record.
            if nargin < 2, count = 1; end
            if ~(isnumeric(count) && isreal(count) && isscalar(count) && count == uint32(count))
                error('gpustream:argument', 'count must be a whole number of triggers, from 0');
            end
            self.call('card_trigger', uint32(count));
        end

        function number = calibrate(self, varargin)
            %CALIBRATE Changes keys of the process or of any stage, given as for Stream. No result may change its shape.
            [config, tidy] = gpustream.internal.configure(varargin); %#ok<ASGLU>
            [~, number] = self.call('calibrate', config, {'uint64', 1});
            number = double(number);
        end

        function startRecording(self, path, buffers, volumeLines)
            %STARTRECORDING Records to a .npy file: this many buffers (default: all), from a volume's first line.
            if nargin < 3, buffers = 0; end
            if nargin < 4, volumeLines = 0; end
            whole = @(count) isnumeric(count) && isreal(count) && isscalar(count) && count >= 0 && count == fix(count);
            if ~whole(buffers) || ~whole(volumeLines)
                error('gpustream:argument', 'buffers and volumeLines must be whole numbers, 0 or more');
            end
            self.call('recording_start', gpustream.internal.text(path), uint64(buffers), uint64(volumeLines));
        end

        function stopRecording(self)
            %STOPRECORDING Returns once the recording is complete on the disk.
            self.call('recording_stop');
        end

        function taken = push(self, samples, timeout)
            %PUSH For source 'external': takes int16 or uint16 samples, indexed as acquire's are, and returns how many it took.
            if nargin < 3, timeout = Inf; end
            wanted = strrep(strrep(self.get('external_format'), 'i', 'int'), 'u', 'uint');
            if ~isa(samples, wanted) || ~isreal(samples) || ~(isnumeric(timeout) && isscalar(timeout) && timeout >= 0)
                error('gpustream:argument', 'samples must be real %s, as external_format says, and timeout 0 or more seconds', wanted);
            end
            samples = typecast(samples(:), 'int16');
            began = tic;
            taken = 0;
            code = 1;
            while code == 1 && taken < numel(samples)
                rest = samples(taken + 1:end);
                [code, more] = self.call('external_push', {rest}, uint64(numel(rest)), uint32(1000 * min(timeout, 0.1)), {'uint64', 1});
                taken = taken + double(more);
                if toc(began) > timeout, break; end
            end
        end

        function externalOverflow(self)
            %EXTERNALOVERFLOW For source 'external': reports that your digitizer has lost samples at this point.
            self.call('external_overflow');
        end

        function externalEnd(self)
            %EXTERNALEND For source 'external': reports that no more samples will come, which ends the run.
            self.call('external_end');
        end

        function reader = addReader(self, mode, quota)
            %ADDREADER Adds a reader that gets every buffer ('in_order') or only the 'newest', with quota ring entries (default 3).
            if nargin < 2, mode = 'in_order'; end
            if nargin < 3, quota = 3; end
            reader = gpustream.Reader(self, mode, quota);
        end

        function saveSettings(self, path)
            %SAVESETTINGS Writes the keys that you have set, with the latest calibration, to a file that 'config' reads.
            bytes = unicode2native(self.getText('settings'), 'UTF-8');
            [file, cause] = fopen(path, 'w');
            if file < 0
                error('gpustream:file', 'cannot write "%s" (%s); choose another place', path, cause);
            end
            written = fwrite(file, bytes);
            if fclose(file) ~= 0 || written ~= numel(bytes)
                error('gpustream:file', 'cannot write all of "%s"; check that the disk has room', path);
            end
        end
    end
end
