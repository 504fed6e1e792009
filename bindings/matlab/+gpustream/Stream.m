classdef Stream < handle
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
    %   docs/keys.md lists the settings and counters. Errors have identifiers such as gpustream:value.

    % These are Transient. Otherwise a stream loaded from a saved workspace would close another that has its handle.
    properties (SetAccess = private, Transient)
        handle = uint64(0)  % for the C functions
    end

    properties (Access = private)
        sampleSize          % channel, sample, record, line
        resultLayouts       % a struct for each result, with its name, type, bytes and size
    end

    methods
        function self = Stream(varargin)
            %STREAM Opens a stream with name-value settings, or a struct of them. It does not arm the card.
            [config, tidy] = gpustream.internal.configure(varargin); %#ok<ASGLU>
            [~, self.handle] = gpustream.internal.checked(config, 'open', config, {'uint64', 1});
            self.sampleSize = cellfun(@(key) self.get(key), {'stream_channels', 'record_len', 'nof_rec_line', 'nof_lines_buf'});
            self.resultLayouts = cellfun(@(name) self.layout(name), self.resultNames(), 'UniformOutput', false);
        end

        function start(self)
            %START Arms the card. Each start begins a new run, with the counters at 0.
            self.call('start');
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

        function [buffer, status] = acquire(self, timeout, withSamples)
            %ACQUIRE The next buffer, as a struct of copies; empty if there is none.
            %
            %   [buffer, status] = stream.acquire(timeout, withSamples)
            %
            %   timeout is in seconds (default Inf). With withSamples false, only the results are fetched.
            %   status is 'ok', 'timeout', 'end', 'cancelled', or 'torn' for a direct buffer that was overwritten.
            %   buffer.samples is int16, indexed (channel, sample, record, line), and buffer.valid has one logical for each line.
            %   buffer.results has a field for each result, in the type and with the axes that describe gives.
            if nargin < 2, timeout = Inf; end
            if nargin < 3, withSamples = true; end
            if ~(isnumeric(timeout) && isreal(timeout) && isscalar(timeout) && timeout >= 0 && isscalar(withSamples) ...
                 && (islogical(withSamples) || isnumeric(withSamples)))
                error('gpustream:argument', 'timeout must be 0 or more seconds, and withSamples true or false');
            end
            % Ctrl-C works only between calls, so each waits briefly.
            buffer = [];
            began = tic;
            code = 1;
            left = double(timeout);
            while code == 1 && left >= 0
                [code, words] = self.call('acquire', uint32(1000 * min(left, 0.1)), {'uint64', 16});
                left = double(timeout) - toc(began) - eps;
            end
            if code == 0
                % If a read fails or is interrupted, the buffer must not stay held. A second release does no harm.
                tidy = onCleanup(@() gpustream.internal.call('gpustream_release', words(1))); %#ok<NASGU>
                copy = self.fetch(words, withSamples);
                code = gpustream.internal.checked(self.handle, 'release', words(1));
                if code == 0, buffer = copy; end
            end
            names = {'ok', 'timeout', 'end', 'torn', 'cancelled'};
            status = names{code + 1};
        end

        function value = get(self, key)
            %GET A setting or a counter: a number if it is one, or else text.
            [code, value] = gpustream.internal.call('gpustream_get_double', self.handle, gpustream.internal.text(key), {'double', 1});
            if code < 0
                value = self.getText(key);
            end
        end

        function names = resultNames(self)
            %RESULTNAMES The names of the results that each buffer has, as a cell array.
            names = self.getList('results');
        end

        function info = describe(self, name)
            %DESCRIBE The type, the unit and the axes of a stage's result, or of 'samples'.
            %
            %   info.type is a name such as 'float32' or 'complex64', and info.unit one such as 'dB'.
            %   info.size is the size of the array, and info.block the number of buffers that it spans.
            %   info.axes(k) describes the array's index k. It has a name, a length, a start, a step and a unit, and a
            %   row of the values at which the elements lie.
            gpustream.internal.text(name);  % refuses anything but text
            prefix = ['stage.' char(name) '.'];
            layout = self.layout(char(name));
            info = struct('type', layout.type, 'unit', self.getText([prefix 'unit']), 'size', layout.size, 'block', self.get([prefix 'block']));
            info.axes = struct('name', {}, 'length', {}, 'start', {}, 'step', {}, 'unit', {}, 'values', {});
            names = fliplr(self.getList([prefix 'axes']));
            for k = 1:numel(names)
                fact = @(key) self.get([prefix names{k} '.' key]);
                values = fact('start') + fact('step') * (0:fact('length') - 1);
                info.axes(k) = struct('name', names{k}, 'length', fact('length'), 'start', fact('start'), 'step', fact('step'), ...
                                      'unit', fact('unit'), 'values', values);
            end
        end

        function values = counters(self)
            %COUNTERS The counters of buffers and lines as a struct, all from one moment.
            keys = {'buffers_completed', 'buffers_delivered', 'buffers_lost', 'buffers_waiting', 'buffers_torn', 'overflows', ...
                    'restarts', 'invalid_lines'};
            [~, numbers] = self.call('get_ints', gpustream.internal.text(strjoin(keys)), {'int64', numel(keys)}, uint64(numel(keys)));
            values = cell2struct(num2cell(double(numbers)), keys, 1);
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

        function close(self)
            %CLOSE Stops, and frees the card and the device. You may call it more than once.
            open = self.handle;
            self.handle = uint64(0);
            if open ~= 0
                gpustream.internal.checked(uint64(0), 'close', open);
            end
        end

        function delete(self)
            self.close();
        end
    end

    methods (Access = private)
        function [code, out] = call(self, name, varargin)
            if self.handle == 0
                error('gpustream:handle', 'the stream is closed; make a new gpustream.Stream');
            end
            [code, out] = gpustream.internal.checked(self.handle, name, self.handle, varargin{:});
        end

        function value = getText(self, key)
            [~, bytes] = self.call('get_string', gpustream.internal.text(key), {'uint8', 65536}, uint64(65536));
            value = native2unicode(bytes(1:find(bytes == 0, 1) - 1).', 'UTF-8');
        end

        function list = getList(self, key)
            % The words of a key whose text has commas between them.
            list = regexp(self.getText(key), '[^,]+', 'match');
        end

        function result = layout(self, name)
            % What it takes to read a result. No calibration changes this.
            prefix = ['stage.' name '.'];
            lengths = fliplr(cellfun(@str2double, self.getList([prefix 'shape'])));
            % A MATLAB array has two indices or more.
            lengths(end + 1:2) = 1;
            result = struct('name', name, 'type', self.getText([prefix 'type']), 'bytes', self.get([prefix 'bytes']), 'size', lengths);
        end

        function values = readResult(self, buffer, layout)
            classes = struct('float32', 'single', 'float64', 'double', 'complex64', 'single', 'uint8', 'uint8', 'int16', 'int16', 'int64', 'int64');
            [~, bytes] = gpustream.internal.checked(self.handle, 'read_stage_bytes', buffer, gpustream.internal.text(layout.name), ...
                                                    uint64(0), {'uint8', layout.bytes}, uint64(layout.bytes));
            values = typecast(bytes, classes.(layout.type));
            if strcmp(layout.type, 'complex64')
                values = complex(reshape(values(1:2:end), layout.size), reshape(values(2:2:end), layout.size));
            else
                values = reshape(values, layout.size);
            end
        end

        function values = read(self, buffer, name, type, count, capacity)
            [~, values] = gpustream.internal.checked(self.handle, name, buffer, {type, count}, uint64(capacity));
        end

        function buffer = fetch(self, words, withSamples)
            % The 64-bit words hold a gpustream_buffer struct.
            wide = double(words);
            narrow = double(typecast(words([8 9]), 'uint32'));
            buffer = gpustream.internal.flagged(narrow(3));
            buffer.sequence = wide(2);
            buffer.lost_before = wide(3);
            buffer.timestamp = wide(4) / 1e9;
            buffer.marker = narrow(1);
            buffer.epoch = narrow(2);
            buffer.invalid_lines = narrow(4);
            buffer.first_line = wide(10);
            lines = self.sampleSize(4);
            buffer.valid = self.read(words(1), 'read_valid', 'uint32', lines, lines) == 1;
            buffer.samples = [];
            buffer.result = [];
            buffer.results = struct();
            if withSamples
                count = prod(self.sampleSize);
                buffer.samples = reshape(self.read(words(1), 'read_samples', 'int16', count, count), self.sampleSize);
            end
            for k = 1:numel(self.resultLayouts)
                layout = self.resultLayouts{k};
                buffer.results.(layout.name) = self.readResult(words(1), layout);
            end
            if isfield(buffer.results, 'result')
                buffer.result = buffer.results.result;
            end
            if ~isempty(self.resultLayouts)
                for key = {'calibration', 'result_records', 'pulses_dropped', 'bad_sweeps'}
                    [~, value] = gpustream.internal.checked(self.handle, 'buffer_get', words(1), gpustream.internal.text(key{1}), {'uint64', 1});
                    buffer.(key{1}) = double(value);
                end
            end
        end
    end
end
